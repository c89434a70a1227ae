description: A colour laser printer on office paper, photographed by hand with a phone indoors.
basis: literature
source: Standard models of each step, with typical values. Not checked against real captures.
picture_mm: 45  # the long side of a passport photo

print:
  misregistration: {shift_mm: [0, 0.07]}
  dot_gain: {gain: [0, 0.06], spread_mm: 0.03}
  screening: {lines_per_inch: 141, contrast: [0.2, 0.35]}
  banding: {strength: [0.002, 0.012], period_mm: [2, 8]}
  gamut: {saturation: [0.75, 0.95], black: [0.12, 0.2], white: [0.92, 0.96]}
  paper: {texture: [0.004, 0.01], fibre_mm: 0.25, yellowness: [-0.03, 0.01]}

capture:
  uneven_light: {across_per_cm: [-0.015, 0.015], down_per_cm: [-0.015, 0.015], vignette: [0, 0.08]}
  shadow: {chance: 0.25, depth: [0.1, 0.35], edge_mm: [8, 25]}
  defocus: {sigma_mm: [0.035, 0.07]}
  motion: {length_mm: [0, 0.12]}
  white_balance: {exposure_ev: [-0.7, 0], warmth_ev: [-0.12, 0.25], tint_ev: [-0.04, 0.04]}
  sensor_noise: {shot: [0.006, 0.016], read: [0.004, 0.012], pixel_mm: 0.08}
  tone_curve: {contrast: [1, 1.15]}
  denoising: {colour_mm: [0.08, 0.16], threshold: [0.004, 0.012]}
  sharpening: {amount: [0.2, 0.7], radius_mm: 0.12}
  compression: {quality: [85, 95]}

pose:
  fill: [0.46, 0.58]
  roll_deg: [-180, 180]
  tilt_deg: [0, 20]
  lens_distortion: [-0.003, 0.003]  # what is left after the phone's own correction
  background: [0.2, 0.65]
