description: A picture shown on a screen and photographed with a phone, with moiré.
basis: literature
source: Standard models of each step, with typical values. Not checked against real captures.
picture_mm: 45  # the long side of a passport photo

print:
  display: {pitch_mm: [0.12, 0.25], grid: [0.05, 0.12], black: [0.05, 0.14]}

capture:
  uneven_light: {across_per_cm: [-0.015, 0.015], down_per_cm: [-0.015, 0.015], vignette: [0, 0.08]}
  glare: {chance: 0.5, strength: [0.02, 0.1], radius_mm: [10, 30]}
  moire: {strength: [0.02, 0.07], period_mm: [0.7, 3], bend_mm: [30, 200]}
  defocus: {sigma_mm: [0.035, 0.07]}
  motion: {length_mm: [0, 0.12]}
  white_balance: {exposure_ev: [-0.7, 0], warmth_ev: [-0.45, 0], tint_ev: [-0.04, 0.04]}
  sensor_noise: {shot: [0.006, 0.016], read: [0.004, 0.012], pixel_mm: 0.08}
  tone_curve: {contrast: [1, 1.15]}
  denoising: {colour_mm: [0.08, 0.16], threshold: [0.004, 0.012]}
  sharpening: {amount: [0.2, 0.7], radius_mm: 0.12}
  compression: {quality: [85, 95]}

pose:
  fill: [0.46, 0.58]
  roll_deg: [-10, 10]
  tilt_deg: [0, 15]
  lens_distortion: [-0.003, 0.003]
  background: [0.05, 0.2]  # the rest of the screen
  background_texture: 0
