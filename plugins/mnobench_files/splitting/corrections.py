"""Where a card gets other samples than the first release gave it. The keys are part of its id."""

CORRECTIONS = {
    "functions": "`n_u` and `n_u_test` take functions at random, and not the first ones",
    "rows": "`n_test` takes part of a test file at random, and not its start",
    "evened": "operators with more functions than others keep a random few, and not the first ones",
    "points": "functions with more points than others keep a random few, and not the first ones",
    "validation": "validation takes functions at random, and not the last ones",
    "draws": "draws that share an alpha, by rounding or with `independent: true`, are not merged",
    "linked": "samples that share frames in the file as stored, or are copies, stay in one split",
}
