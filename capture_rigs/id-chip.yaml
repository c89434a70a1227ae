description: The small, heavily compressed photo in an ID card's chip. Nothing is printed.
basis: literature
source: Shi and Jain 2018 describe such photos. The size and the quality are typical values.

capture:
  white_balance: {exposure_ev: [-0.3, 0.2], warmth_ev: [-0.15, 0.15], tint_ev: [-0.05, 0.05]}
  chip: {height_px: 126, quality: [15, 35]}

pose: null  # a chip is read, not photographed
