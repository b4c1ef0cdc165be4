"""Reports as one HTML page."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from importlib.metadata import version
from typing import TYPE_CHECKING

from coincide.display.summary import Summary, shown
from coincide.reporting.pictures import Picture, picture_of
from coincide.reporting.verdict import findings, headline

if TYPE_CHECKING:
    from coincide.reporting.findings import Report


@dataclass(frozen=True)
class Section:
    name: str
    question: str
    summary: Summary
    picture: Picture


def page(reports: Mapping[str, Report], skipped: Sequence[str] = ()) -> str:
    """Each report goes under its title; a lone one has none. `skipped` tell of other groups."""
    from jinja2 import Environment, PackageLoader, StrictUndefined

    templates = Environment(
        loader=PackageLoader(__package__, "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["shown"] = shown
    chapters = [
        {
            "title": title,
            "report": report,
            "headline": headline(report),
            "findings": findings(report),
            "sections": _sections(report, f"p{number}"),
        }
        for number, (title, report) in enumerate(reports.items())
    ]
    template = templates.get_template("page.html")
    return template.render(chapters=chapters, skipped=skipped, version=version("coincide"))


def _sections(report: Report, prefix: str) -> list[Section]:
    questions = {name: question for name, (question, _) in findings(report).items()}
    questions["tree"] = "What does a simple model look like?"
    sections, said = [], set(report.notes)
    for name, part in report.parts.items():
        summary = part.summary()
        summary = replace(summary, notes=[note for note in summary.notes if note not in said])
        said.update(summary.notes)
        if name == "ambiguity" and not report.numbered:
            summary = replace(summary, grids=())
        picture = picture_of(part, name, f"{prefix}-{name}")
        sections.append(Section(name, questions[name], summary, picture))
    return sections
