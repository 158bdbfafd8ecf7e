"""A result as one page of HTML that needs nothing else, to mail or print."""

from markupsafe import Markup

from copylift.desk.session import Desk
from copylift.experiments.registry import Experiment
from copylift.experiments.report import Readout
from copylift_dashboards.parts import blocks, spans, verdicts
from copylift_dashboards.parts.frame import STYLE

PAGE = Markup("""<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title}</title>
<style>{style}
:root {{ color-scheme: light dark; font: 15px/1.5 system-ui, sans-serif; print-color-adjust: exact; }}
body {{ display: grid; gap: 1rem; max-width: 58rem; margin: 2rem auto; padding: 0 1rem; }}
h1, h2 {{ margin: 0.8rem 0 0; }}
</style>
<body class="cl"><h1>{title}</h1>{body}</body></html>""")


def report(desk: Desk, test: Experiment, readout: Readout) -> str:
    heading = Markup("<h2>{}</h2>").format
    parts = [blocks.tag("Simulated data", "bad")] if desk.simulated else []
    parts += [blocks.quiet(test.plan.hypothesis), verdicts.answer(test, readout)]
    if verdicts.has_figures(readout):
        metrics = spans.plot(verdicts.metric_spans(test, readout, desk.shop.currency))
        parts += [verdicts.tiles(test, readout), heading("What changed"), metrics]
        for dimension, slices in verdicts.breakdowns(readout).items():
            parts += [heading(f"By {dimension}"), spans.plot(verdicts.slice_spans(test, slices))]
    parts += [
        heading("Health checks"),
        blocks.checks(verdicts.health(readout)),
        blocks.quiet(verdicts.method(readout)),
    ]
    return str(PAGE.format(title=test.key, style=Markup(STYLE), body=blocks.joined(parts)))
