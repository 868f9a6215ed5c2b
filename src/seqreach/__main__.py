from seqreach.commands.cli import main

raise SystemExit(main())
