description: A laser print photographed in a hurry, with hard shadows, glare, a colour cast and shake.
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
  uneven_light: {across_per_cm: [-0.06, 0.06], down_per_cm: [-0.06, 0.06], vignette: [0.05, 0.25]}
  shadow: {chance: 0.8, depth: [0.45, 0.8], edge_mm: [1.5, 8]}
  glare: {chance: 0.4, strength: [0.1, 0.4], radius_mm: [4, 12]}
  defocus: {sigma_mm: [0.05, 0.12]}
  motion: {length_mm: [0, 0.35]}
  white_balance: {exposure_ev: [-1.5, 0.3], warmth_ev: [-0.5, 0.9], tint_ev: [-0.12, 0.12]}
  sensor_noise: {shot: [0.012, 0.035], read: [0.01, 0.03], pixel_mm: 0.1}
  tone_curve: {contrast: [1.05, 1.3]}
  denoising: {colour_mm: [0.12, 0.25], threshold: [0.01, 0.03]}
  sharpening: {amount: [0.3, 1], radius_mm: 0.14}
  compression: {quality: [65, 90]}

pose:
  fill: [0.46, 0.58]
  roll_deg: [-180, 180]
  tilt_deg: [5, 35]
  lens_distortion: [-0.003, 0.003]  # what is left after the phone's own correction
  background: [0.2, 0.65]

# A dark picture is a noisy and a shaken one.
links:
  capture.white_balance.exposure_ev: {frame: [0.8]}
  capture.sensor_noise.shot: {frame: [-0.8]}
  capture.motion.length_mm: {frame: [-0.6]}
