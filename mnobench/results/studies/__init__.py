"""Tables of what a suite varies or spends: ablations, searches, transfer and payback."""
