from collections import Counter
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_a_files_name_means_one_thing():
    names = Counter(path.stem for top in ("scraperd", "scraperctl") for path in (ROOT / top).rglob("*.py"))
    # The entry points, and the queue's commands, which keep one name from the client down to the store.
    assert {name for name, count in names.items() if count > 1} == {"__init__", "__main__", "main", "queue"}
