"""Tools that work on every panel. They use only `BasePage`, `Panel` and `Card`, never a particular panel."""
