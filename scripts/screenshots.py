"""Saves a screenshot of every page, at two sizes and in both themes.

    python scripts/screenshots.py FOLDER [--only 'designer-*' 'login-1366-dark' …]

It starts a throwaway installation, which contacts only the loopback servers that this script starts.
It fails if a page overflows sideways, logs an error or cannot be reached, or if an admin route was left out.
"""

import argparse
import os
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path, help="gets the files, named PAGE-WIDTH-THEME.png")
    parser.add_argument("--only", nargs="+", default=[], metavar="PATTERN", help="of a page or a file's name")
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)

    # Playwright keeps an event loop running, and Django would refuse queries while there is one.
    os.environ.update(DJANGO_SETTINGS_MODULE="tests.settings", DJANGO_ALLOW_ASYNC_UNSAFE="1")
    sys.path.insert(0, str(ROOT))
    import django

    django.setup()
    from tour.itinerary import take_tour

    camera = take_tour(arguments.folder, arguments.only)
    print(*camera.findings, f"{camera.count} screenshots are in {arguments.folder}.", sep="\n")
    return 1 if camera.findings or not camera.count else 0


if __name__ == "__main__":
    sys.exit(main())
