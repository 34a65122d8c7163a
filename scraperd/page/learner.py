"""The entry point of the process that learns selectors. The supervisor runs `python -m scraperd.page.learner PID`.

It reads a `LearningRequest` from stdin and writes a `Suggestion` to stdout. Learning has a process of its own because
it may compute for seconds, which would hold up every fetch in an engine, and every command in the supervisor.
"""

import gc
import resource
import sys

import msgspec

from scraperd.model.errors import BadInput, FetchError
from scraperd.model.limits import LEARNING_SECONDS, MAX_LEARNING_SECONDS
from scraperd.model.urls import parse_url
from scraperd.page.learn.repair import repair
from scraperd.page.learn.samples import NothingLearned, Sample
from scraperd.page.learn.suggest import suggest
from scraperd.page.learn.trials import LearningBudget
from scraperd.page.reader import read_document
from scraperd.protocol.learning import LearningRequest, Suggestion
from scraperd.system.process import die_with


def learn(request: LearningRequest) -> Suggestion:
    """Returns what can be learned from the request's pages, or a suggestion that says why nothing can."""
    samples = []
    for page in request.pages:
        url = parse_url(page.url)
        assert url
        samples.append(
            Sample(page.url, read_document(url, page.headers, page.body, request.options.parser), page.known_rows)
        )
    budget = LearningBudget(LEARNING_SECONDS)
    try:
        if request.is_repair:
            found = repair(samples, request.options, budget)
        else:
            found = suggest(samples, request.options, request.examples, budget)
    except (NothingLearned, BadInput, FetchError) as error:
        found = Suggestion(failure=str(error))
    html = samples[0].document.html
    found.has_scripts = html is not None and html.node.css_first("script:not([type*=json])") is not None
    return found


if __name__ == "__main__":
    die_with(int(sys.argv[1]))
    resource.setrlimit(resource.RLIMIT_CPU, (MAX_LEARNING_SECONDS, MAX_LEARNING_SECONDS))
    gc.disable()  # the process is short-lived, and what it builds is needed to the end
    learned = learn(msgspec.msgpack.decode(sys.stdin.buffer.read(), type=LearningRequest))
    sys.stdout.buffer.write(msgspec.json.encode(learned))
