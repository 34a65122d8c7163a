"""The fixed limits that users can meet, and the batching that keeps other work within a bound.

docs/reference/limits.md says what happens at each limit.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeVar

KIB = 1024
MIB = 1024 * KIB

MAX_REQUEST_BYTES = 16 * MIB  # one message from a client
MAX_REPLY_BYTES = 1024 * MIB  # one message from the daemon, which may carry a whole kept page
MAX_CLIENTS = 512
MAX_URL_CHARS = 32 * KIB
MAX_LINE_CHARS = MIB  # one line or row of a list
MAX_OPTION_FILE_BYTES = 4 * MIB
MAX_HEAD_BYTES = 256 * KIB  # a response's status line and headers
MAX_BODY_BYTES = 256 * MIB  # of a body that is parsed, or sent in one message
MAX_FILE_BYTES = 2048 * MIB  # the highest --max-size, and the default size limit of a download
CHUNK_BYTES = MIB  # a kept body that is larger is stored, and exported, in chunks of this size
DOWNLOAD_BYTES_PER_TIMEOUT = 256 * KIB  # a download's --timeout starts again each time that this much has arrived
MAX_TITLE_CHARS = 64 * KIB
MAX_ROBOTS_BYTES = 512 * KIB
MAX_SITEMAP_BYTES = 50 * MIB
MAX_SITEMAP_ENTRIES = 100_000  # twice the protocol's; more would not fit the parser's time for one page
MAX_LINKS = 50_000  # from one page
MAX_LINKS_BYTES = 100 * MIB  # of one page's links as they are stored, each with its parent's URL
MAX_VALUES_BYTES = 32 * MIB  # one page's fields, as JSON
MAX_LINK_TEXT_CHARS = 500
MAX_SAMPLE_PAGES = 5  # of one site, that `suggest` and `repair` fetch
MAX_SAMPLED_URLS = 1000  # the samples are chosen from this many URLs at the start of a list
MAX_PREVIEWED_ITEMS = 1000  # of one sample, that learned options are tried on
MAX_EXAMPLES = 100
LEARNING_SECONDS = 4.0  # of CPU time, after which the best selectors so far are taken
MAX_LEARNING_SECONDS = 30  # of CPU time, after which learning fails
MAX_LEARNING_PROCESSES = 2  # further requests wait
MAX_LEARNED_ELEMENTS = 30_000  # of one page, that selectors are learned from
MAX_NEXT_PAGES = 100_000  # from one listed URL
MAX_PAGES_WITH_NOTHING_NEW = 10  # in a row, after which a listing ends
MAX_NEXT_FORM_CHARS = 4 * MIB  # of a form that leads to a next page; ASP.NET takes no more by default
MAX_REQUEST_BODY_CHARS = MIB  # of --form or --json-body, as given
MAX_PAGE_REQUESTS = 1000  # that one rendered page may have made
MAX_PAGE_BYTES = 64 * MIB  # of all those requests' bodies
MAX_STORAGE_BYTES = 256 * KIB  # of what a login keeps in the browser's storage
MAX_FRAMES = 50  # whose content is read, of one page
MAX_ACTIONS = 100
MAX_ACTION_WAIT = 600.0
MAX_CLICKS = 2000  # by --click in one page
MAX_GRID_WIDTH = 200_000  # pixels to which a grid is widened, so that it draws all its columns
MAX_VIEWS = 5000  # that one page is scrolled through
MAX_VIRTUAL_LIST_LOADS = 20  # how often a virtual list may grow at its end, without --scroll
MAX_SCREENSHOT_HEIGHT = 16_384  # in pixels
MAX_PICTURE_BYTES = 32 * MIB  # of one screenshot or PDF
MAX_RENDERED_CHARS = 16 * MIB
MAX_TAB_MEMORY = 1024 * MIB  # of any one of the browser's processes
MAX_ASSETS_BYTES = 32 * MIB  # of the scripts and styles that an engine keeps
MAX_TOKEN_CHARS = 16 * KIB  # of --login-token
MAX_REDIRECTS = 20
MAX_REFRESH_SECONDS = 5
MAX_CRAWL_DELAY = 120.0
MAX_RETRY_AFTER = 3600.0  # the longest wait that a host may ask for, by any header
MAX_RATE_LIMIT_WAITS = 10  # that one URL may wait through without using up an attempt
MAX_RATE_LIMITS_IN_A_ROW = 5  # after this many refusals in a row, waiting is assumed not to help
MAX_THREADS = 10_000
MAX_PER_HOST = 1000
MAX_ITEM_COLUMNS = 2000  # that a task's items may name
MAX_SECRETS = 100  # of a task
MAX_SECRET_CHARS = 16 * KIB
MAX_LEVELS = 20  # of a job
MAX_RULES = 100  # of --expect
MAX_RULE_CHARS = 500


T = TypeVar("T")
BATCH_BYTES = 2 * MIB  # the row that crosses this limit is still included, so no row is too large


def batches(
    rows: Iterable[T], size: Callable[[T], int], max_rows: int, max_bytes: int = BATCH_BYTES
) -> Iterator[list[T]]:
    """Splits rows into batches of at most `max_rows` rows and about `max_bytes` bytes. No batch is empty.

    Each batch is yielded as soon as it is full. `Tx.limit_by_size` does the same for rows that are still in the store.
    """
    batch: list[T] = []
    used = 0
    for row in rows:
        batch.append(row)
        used += size(row)
        if used >= max_bytes or len(batch) >= max_rows:
            yield batch
            batch, used = [], 0
    if batch:
        yield batch


def spread(values: Sequence[T], count: int) -> list[T]:
    """Returns up to `count` evenly spaced values, including the first and the last."""
    if len(values) <= count:
        return list(values)
    return [values[place * (len(values) - 1) // max(1, count - 1)] for place in range(count)]
