from seqreach.cli import main

raise SystemExit(main())
