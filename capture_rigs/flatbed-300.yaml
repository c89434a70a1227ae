description: A colour laser print on a flatbed scanner at 300 dpi.
basis: literature
source: The scan follows the model of Ferrara, Franco and Maltoni (arXiv 1901.08811), with typical values.
picture_mm: 45  # the long side of a passport photo

print:
  misregistration: {shift_mm: [0, 0.07]}
  dot_gain: {gain: [0, 0.06], spread_mm: 0.03}
  screening: {lines_per_inch: 141, contrast: [0.2, 0.35]}
  banding: {strength: [0.002, 0.012], period_mm: [2, 8]}
  gamut: {saturation: [0.75, 0.95], black: [0.12, 0.2], white: [0.92, 0.96]}
  paper: {texture: [0.004, 0.01], fibre_mm: 0.25, yellowness: [-0.03, 0.01]}

capture:
  scanner:
    blur_mm: [0.04, 0.055]
    edge_noise: [0.2, 0.5]
    gamma: [0.8, 1.05]
    black: [0.01, 0.05]
    dark_noise: [0.01, 0.03]
  misalignment: {x_mm: [-0.1, 0.1], y_mm: [-0.1, 0.1], roll_deg: [-0.3, 0.3]}

pose:
  dpi: 300
  roll_deg: [-3, 3]
  background: [0.78, 0.86]  # the lid
  background_texture: 0.05
