"""A training run of the uplift model, from the workspace's evidence to a stored model."""

from dataclasses import asdict
from pathlib import Path

import polars as pl

from copylift.events.explored import Sample
from copylift.nets.encoder import CachingEncoder
from copylift.nets.pretrained import fetch, pinned
from copylift.settings import Recipe, Target
from copylift.store.bulk import copy_in
from copylift.store.models import Model, drafting, keep_model
from copylift.store.schema.uplift import property_scores, text_scores
from copylift.store.workspace import Workspace
from copylift.uplift.causal import check_scores
from copylift.uplift.comparisons import arrange
from copylift.uplift.evidence import read_evidence
from copylift.uplift.fitting import fit_arranged
from copylift.uplift.scoring import live_texts

ENCODINGS = Path("cache", "encodings.safetensors")


def train_uplift(
    workspace: Workspace,
    recipe: Recipe | None = None,
    made_for: str | None = None,
    held_out: Sample | None = None,
    checked: bool = True,
    target: Target | None = None,
) -> Model:
    """It learns nothing from `held_out` visitors. Unless `checked`, the causal checks are left out."""
    settings = workspace.settings
    recipe = recipe or settings.recipe
    data = arrange(read_evidence(workspace, held_out), target or settings.target)
    with workspace.engine.connect() as connection:
        live = live_texts(connection, data.texts["product_id"])
    encoder = CachingEncoder(fetch(settings.encoder_model))
    encoder.load(settings.home / ENCODINGS)
    fitted = fit_arranged(data, encoder, recipe, settings.seed, live, workspace.progress)
    encoder.save(settings.home / ENCODINGS)

    causal = None
    if checked and recipe != "paper":
        workspace.progress("Running the causal checks", 0, None)
        causal = asdict(check_scores(fitted.rows, data.observational, settings.seed))
    report = fitted.report | pinned(settings.encoder_model, encoder.folder) | {"causal_check": causal}
    with drafting(workspace) as folder, workspace.engine.begin() as connection:
        fitted.model.save(folder)
        model = keep_model(connection, "uplift", folder, report, made_for=made_for)
        for table, rows in ((text_scores, fitted.texts), (property_scores, fitted.properties)):
            copy_in(
                connection, table, rows.with_columns(model_id=pl.lit(model.model_id)).select(table.c.keys())
            )
    return model
