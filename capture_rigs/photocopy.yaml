description: A black-and-white photocopy of a print, scanned at 300 dpi.
basis: literature
source: The scan follows the model of Ferrara, Franco and Maltoni (arXiv 1901.08811), with typical values.
picture_mm: 45  # the long side of a passport photo

print:
  dot_gain: {gain: [0, 0.05], spread_mm: 0.04}
  banding: {strength: [0.01, 0.04], period_mm: [3, 12]}
  photocopy: {threshold: [0.38, 0.52], steepness: [1.5, 3], grain: [0.03, 0.06], grain_mm: [0.08, 0.14]}
  paper: {texture: [0.004, 0.01], fibre_mm: 0.25}
  wear: {scratches_per_cm2: [0, 1.5], scratch_mm: 0.2, dirt: [0, 0.03]}  # specks without toner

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
