"""This module has the first steps that find their values without a selector. The work is done in `page/infer/`."""

from scraperd.page.steps.step import Step, StepContext


def next_page(_: str) -> Step:
    """Compiles `next_page`, which gives the absolute URL of a listing's next page."""
    from scraperd.page.infer.next_page import find_next_page

    def start(context: StepContext) -> list[str | None]:
        return [find_next_page(context.document)]

    return Step(start)
