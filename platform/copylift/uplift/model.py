"""A trained RPM model, and ScoreA − ScoreB from it."""

import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import polars as pl
from safetensors.torch import load_file, save_file
from scipy import sparse

from copylift.nets.encoder import Encoder
from copylift.nets.rpm import RpmNet
from copylift.nets.rpm_inputs import Products, read_products, read_texts
from copylift.nets.rpm_paper import PaperNet
from copylift.progress import Progress, silent
from copylift.settings import Recipe
from copylift.uplift.posterior import UNTRIED, Posterior

Net = RpmNet | PaperNet
WEIGHTS, FACTS, PRODUCTS, TEXTS, KNOWN = (
    "weights.safetensors",
    "model.json",
    "products.parquet",
    "texts.parquet",
    "known.npz",
)
DESCRIBED = {"product_id": pl.String, "about": pl.String, "category": pl.String, "price": pl.Float64}
Z = 1.96


def new_net(recipe: Recipe, width: int) -> Net:
    return PaperNet(width) if recipe == "paper" else RpmNet(width)


@dataclass(frozen=True)
class UpliftModel:
    encoder: Encoder
    net: Net
    products: pl.DataFrame
    """As in `Comparisons`. Where texts were compared, also `usual`: the net's effect for the product's
    average text, and `untried_sd`."""
    texts: pl.DataFrame
    """`product_id, text, text_row, effect, effect_sd` of the texts whose estimate holds their own sales."""
    posterior: Posterior
    usual: float
    """The net's effect for an average text of any product."""
    worth: float | None
    """Of an average sale, where the target is revenue."""

    def save(self, folder: Path) -> None:
        save_file({name: each.contiguous() for name, each in self.net.state_dict().items()}, folder / WEIGHTS)
        for frame, name in ((self.products, PRODUCTS), (self.texts, TEXTS)):
            with (folder / name).open("wb") as file:
                frame.write_parquet(file)
        sparse.save_npz(folder / KNOWN, self.posterior.known, compressed=False)
        facts = {"variance": self.posterior.variance, "usual": self.usual, "worth": self.worth}
        (folder / FACTS).write_text(json.dumps(facts))

    @classmethod
    def load(cls, folder: Path, encoder: Encoder, recipe: Recipe) -> Self:
        weights, facts = load_file(folder / WEIGHTS), json.loads((folder / FACTS).read_text())
        net = new_net(recipe, len(weights["meaning.mean"]))
        net.load_state_dict(weights)
        products, texts = (pl.read_parquet((folder / name).read_bytes()) for name in (PRODUCTS, TEXTS))
        posterior = Posterior(facts["variance"], sparse.load_npz(folder / KNOWN))
        return cls(encoder, net, products, texts, posterior, facts["usual"], facts["worth"])

    def score(self, rows: pl.DataFrame, progress: Progress = silent) -> pl.DataFrame:
        """The scores alone, for rows of `text` and optional `product_id, about, category, price, live_text`.

        They are `score_a, score_b, uplift`, `effect` and `effect_sd` on log RPM, `uplift_low, uplift_high`,
        and, as shares of the live text's RPM, `over_live, over_live_low, over_live_high`.
        """
        rows = rows.select(
            (pl.col(name) if name in rows.columns else pl.repeat(None, pl.len())).cast(kind).alias(name)
            for name, kind in (DESCRIBED | {"text": pl.String, "live_text": pl.String}).items()
        ).with_columns(pl.col("text", "live_text").str.strip_chars())
        rows = rows.with_columns(pl.col("text").fill_null(""))
        keys = [*DESCRIBED, "live_text"]
        asked = rows.select(keys).unique(maintain_order=True).with_row_index("product")
        rows = rows.join(asked, on=keys, nulls_equal=True, maintain_order="left")
        asked = self._with_history(asked)
        products = read_products(self.encoder, asked, progress)

        estimates = self._estimates(asked, products, rows, progress)
        own, live = (
            rows.select("product", text=name).join(
                estimates, ["product", "text"], "left", maintain_order="left"
            )
            for name in ("text", "live_text")
        )
        # A blank text that was never shown is the masked one, and has no uplift.
        effect, spread = (own[name].fill_null(0).to_numpy() for name in ("effect", "effect_sd"))
        owner = rows["product"].to_numpy()
        masked, worth = self.net.masked_rpm(products)[owner], asked["worth"].to_numpy()[owner]
        score_a, low, high = (worth * self.net.with_text(masked, effect + z * spread) for z in (0, -Z, Z))
        score_b = worth * masked
        scores = {"score_a": score_a, "score_b": score_b, "uplift": score_a - score_b}
        scores |= {"uplift_low": low - score_b, "uplift_high": high - score_b}
        return pl.DataFrame(scores | {"effect": effect, "effect_sd": spread}).hstack(self._over(own, live))

    def without_own_sales(self) -> Self:
        """The model that takes every text for an untried one."""
        return replace(self, texts=self.texts.clear())

    def _with_history(self, asked: pl.DataFrame) -> pl.DataFrame:
        joined = asked.join(self.products, on="product_id", how="left", maintain_order="left", suffix="_then")
        return joined.with_columns(
            *(pl.coalesce(name, f"{name}_then") for name in ("about", "category", "price")),
            pl.col("views", "sales").fill_null(0),
            pl.col("untried_sd").fill_null(self.posterior.variance**0.5),
            worth=pl.lit(1.0) if self.worth is None else pl.coalesce("worth", "price", self.worth),
        )

    def _estimates(
        self, asked: pl.DataFrame, products: Products, rows: pl.DataFrame, progress: Progress
    ) -> pl.DataFrame:
        """`product, text, text_row, effect, effect_sd` for each distinct text, and each live one."""
        texts = (
            pl.concat([rows.select("product", "product_id", text=name) for name in ("text", "live_text")])
            .drop_nulls("text")
            .unique(["product", "text"], maintain_order=True)
            .join(self.texts, on=["product_id", "text"], how="left", maintain_order="left")
            .drop("product_id")
        )
        tried = texts.drop_nulls("text_row")
        untried = texts.filter(pl.col("text_row").is_null(), pl.col("text") != "")
        if untried.is_empty():
            return tried
        read = read_texts(self.encoder, untried["text"].to_list(), untried["product"].to_numpy(), progress)
        untried = untried.with_columns(effect=self.net.effect(products, read)).join(
            asked.select("product", "usual", "untried_sd", "live_text"), on="product", maintain_order="left"
        )
        # Where no texts of a product were compared, its RPM is that of its live one.
        of_live = pl.col("effect").filter(pl.col("text") == pl.col("live_text")).first().over("product")
        usual = pl.coalesce("usual", of_live, self.usual) if isinstance(self.net, RpmNet) else pl.lit(0)
        untried = untried.with_columns(effect=pl.col("effect") - usual, effect_sd="untried_sd")
        return pl.concat([tried, untried.select(tried.columns)])

    def _over(self, own: pl.DataFrame, live: pl.DataFrame) -> pl.DataFrame:
        spread = self.posterior.difference_sd(
            *(t["text_row"].fill_null(UNTRIED).to_numpy() for t in (own, live))
        )
        margin = Z * pl.Series(spread) * (own["text"] != live["text"]).cast(pl.Float64)
        gain = own["effect"] - live["effect"]
        ends = {"over_live": gain, "over_live_low": gain - margin, "over_live_high": gain + margin}
        return pl.DataFrame({name: end.exp() - 1 for name, end in ends.items()})
