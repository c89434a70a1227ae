description: A photo inkjet on glossy paper, photographed by hand with a phone indoors.
basis: literature
source: Standard models of each step, with typical values. Not checked against real captures.
picture_mm: 45  # the long side of a passport photo

print:
  dot_gain: {gain: [0, 0.04], spread_mm: 0.025}
  dithering: {drop_mm: 0.04, contrast: [0.04, 0.08]}
  banding: {strength: [0, 0.006], period_mm: [4, 12]}  # the passes of the head
  gamut: {saturation: [0.92, 1.05], black: [0.05, 0.1], white: [0.95, 0.98]}
  paper: {texture: 0.002, fibre_mm: 0.1, yellowness: [-0.03, 0]}

capture:
  uneven_light: {across_per_cm: [-0.015, 0.015], down_per_cm: [-0.015, 0.015], vignette: [0, 0.08]}
  glare: {chance: 0.3, strength: [0.02, 0.12], radius_mm: [8, 20]}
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
