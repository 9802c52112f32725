import sys

from runstone.cli.main import main

sys.exit(main())
