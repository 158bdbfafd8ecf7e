"""ScoreB: what a product earns with its text masked."""

import numpy as np
import torch
from torch import nn

from copylift.nets.rpm_contrasts import Floats, Numbers
from copylift.nets.rpm_inputs import Products
from copylift.nets.rpm_layers import Standard, sample

HIDDEN = 16
STEPS = 30
MOST_PRODUCTS = 10_000
"""To learn from. More would change little, since a product's own sales soon outweigh its title."""
ROWS_AT_ONCE = 10_000


class ProductNet(nn.Module):
    """An MLP over the title, tags and price gives a prior, which the product's past RPM then updates."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.meaning, self.price = Standard(width), Standard(1)
        self.appeal = nn.Sequential(nn.Linear(width + 1, HIDDEN), nn.GELU(), nn.Linear(HIDDEN, 1, bias=False))
        self.log_rpm = nn.Parameter(torch.zeros(()))
        # How many sales of its own a product needs before they outweigh what its title says.
        self.log_trust = nn.Parameter(torch.zeros(()))

    def rpm(self, products: Products) -> Floats:
        trust = self.log_trust.exp().item()
        return (products.sales + trust) / (products.views + trust / self.untried_rpm(products))

    @torch.no_grad()
    def untried_rpm(self, products: Products) -> Floats:
        parts = np.array_split(np.arange(len(products)), len(products) // ROWS_AT_ONCE + 1)
        return torch.cat([self(self._inputs(products, rows)) for rows in parts]).double().exp().numpy()

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        log_rpm: torch.Tensor = self.log_rpm + self.appeal(inputs).squeeze(1) / 2
        return log_rpm

    def _inputs(self, products: Products, rows: Numbers) -> torch.Tensor:
        price = torch.from_numpy(products.log_price[rows, None])
        return torch.cat([self.meaning(products.meaning[rows]), self.price(price).clamp(-4, 4)], dim=1)

    def fit(self, products: Products, rows: Numbers) -> None:
        """To the totals of some products, by a negative binomial likelihood."""
        self.meaning.fit(products.meaning, together=True)
        self.price.fit(torch.tensor(products.log_price[:, None]))
        rows = rows[sample(len(rows), MOST_PRODUCTS)]
        inputs = self._inputs(products, rows)
        views, sales = torch.from_numpy(products.views[rows]), torch.from_numpy(products.sales[rows])
        self.log_rpm.data = ((sales.sum() + 0.5) / (views.sum() + 1)).log().float()
        optimizer = torch.optim.LBFGS(
            self.parameters(), max_iter=STEPS, history_size=10, line_search_fn="strong_wolfe"
        )

        def loss() -> torch.Tensor:
            odds = self(inputs) + views.log() - self.log_trust
            trust = self.log_trust.double().clamp(-20, 20).exp()
            counts = torch.distributions.NegativeBinomial(trust, logits=odds, validate_args=False)
            priors = [weight.square().sum() for weight in (*self.appeal.parameters(), self.log_trust / 2)]
            total: torch.Tensor = torch.stack(priors).sum() / 2 - counts.log_prob(sales).sum()
            optimizer.zero_grad()
            total.backward()
            return total

        optimizer.step(loss)
