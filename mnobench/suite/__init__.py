"""From a YAML suite to a validated plan of cells."""
