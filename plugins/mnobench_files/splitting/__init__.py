"""From numbered samples to splits, with what a certificate on them covers."""
