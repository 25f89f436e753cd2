from calotte.cli import main

raise SystemExit(main())
