"""The bundle's program: `picasso-gui`, and `picasso-gui --tour DIR` for check_bundle.py."""

import sys

from picasso_gui.cli import main

if sys.argv[1:2] == ["--tour"]:
    from tour import tour

    sys.exit(tour(sys.argv[2]))
sys.exit(main())
