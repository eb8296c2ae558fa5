#!/usr/bin/env python3
from nodepilot.cli import main

if __name__ == "__main__":
    main()
