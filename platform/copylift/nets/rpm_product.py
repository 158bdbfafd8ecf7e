"""ScoreB: what a product earns with its text masked."""

from functools import partial

import torch
from torch import nn

from copylift.nets.rpm_contrasts import Floats, Numbers
from copylift.nets.rpm_hidden import FOLDS, Mlp
from copylift.nets.rpm_inputs import Products
from copylift.nets.rpm_layers import Standard, sample

HIDDEN = 8
STEPS = 50
MOST_PRODUCTS = 20_000
"""To learn from. More would change little, since a product's own sales soon outweigh its title."""
GAIN = 0.5
"""Standard normal weights then let a title change RPM by about a factor of two."""


class ProductNet(nn.Module):
    """An MLP over the title, tags and price gives a prior, which the product's past RPM then updates."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.meaning, self.price = Standard(width), Standard(1)
        self.appeal = Mlp(width + 1, HIDDEN)
        nn.init.normal_(self.appeal.out, std=0.5)
        self.log_rpm = nn.Parameter(torch.zeros(FOLDS + 1))
        # How many sales of its own a product needs before they outweigh what its title says.
        self.log_trust = nn.Parameter(torch.zeros(FOLDS + 1))

    def rpm(self, products: Products) -> Floats:
        trust = self.log_trust[-1].exp().item()
        return (products.sales + trust) / (products.views + trust / self.untried_rpm(products)[:, -1])

    def untried_rpm(self, products: Products) -> Floats:
        """A column for each fold's copy."""
        appeal = self.appeal.of_all(partial(self._inputs, products), len(products))
        return (self.log_rpm.data + GAIN * appeal).double().exp().numpy()

    def _inputs(self, products: Products, rows: Numbers) -> torch.Tensor:
        price = torch.from_numpy(products.log_price[rows, None])
        return torch.cat([self.meaning(products.meaning[rows]), self.price(price).clamp(-4, 4)], dim=1)

    def fit(self, products: Products, learns_from: torch.Tensor) -> None:
        """To the products' totals, by a negative binomial likelihood."""
        self.meaning.fit(products.meaning, together=True)
        self.price.fit(torch.tensor(products.log_price[:, None]))
        rows = sample(len(products), MOST_PRODUCTS)
        inputs, learns_from = self._inputs(products, rows), learns_from[rows]
        views, sales = (torch.from_numpy(each[rows, None]) for each in (products.views, products.sales))
        usual = ((sales.sum() + 0.5) / (views.sum() + 1)).log().item()
        self.log_rpm.data.fill_(usual)
        optimizer = torch.optim.LBFGS(
            self.parameters(), max_iter=STEPS, history_size=10, line_search_fn="strong_wolfe"
        )

        def loss() -> torch.Tensor:
            log_trust = self.log_trust.double().clamp(-20, 20)
            odds = self.log_rpm + GAIN * self.appeal(inputs) + views.log() - log_trust
            counts = torch.distributions.NegativeBinomial(log_trust.exp(), logits=odds, validate_args=False)
            weights = (*self.appeal.parameters(), self.log_trust / 2, (self.log_rpm - usual) / 2)
            prior = torch.stack([weight.square().sum() for weight in weights]).sum() / 2
            total: torch.Tensor = prior - (learns_from * counts.log_prob(sales)).sum()
            optimizer.zero_grad()
            total.backward()
            return total

        optimizer.step(loss)
