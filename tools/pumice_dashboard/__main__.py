import sys
from importlib.util import find_spec

from pumice.runtime.startup import quick_imports


def run() -> None:
    if not find_spec("jinja2"):
        sys.exit("pumice-dashboard needs Pumice's [dashboard] extra. In a checkout, run: pip install '.[dashboard]'")
    with quick_imports():
        from pumice_dashboard.main import main
    main()


if __name__ == "__main__":
    run()
