"""What works on every panel. A tool knows the contracts of pages and cards, and no particular panel."""
