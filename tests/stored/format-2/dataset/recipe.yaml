# The recipe of this dataset. After a change, run `pcdata build` again.
# Paths are absolute, or relative to this folder. Cards already issued never change.

# The folder of faces. A subfolder is a subject; a loose file is its own subject.
originals: ../faces
# Groups loose files by name, without its ending. For anna1.jpg: '(?P<subject>[a-z]+)\d*'
subject_pattern: null
# Use that pattern inside subfolders that hold several subjects.
mixed_subfolders: false
# Which of a subject's pictures get a card: most-frontal or all.
choose: most-frontal
# Choose among the pictures whose names match this pattern, such as 'neutral'.
prefer: null
# A table of subjects (CSV, XLSX, XLS or ODS): attributes, consent and card text.
# pcdata asks about sheets and columns that it does not know, and notes them in subject_table.
subjects: null

# Where the faces come from. Releases repeat this.
source:
  name: null
  url: null
  licence: null
  citation: null
  redistribution: null  # true or false: may the faces be passed on?

paper: A4  # A4 or Letter
cards:
  copies: 1  # cards for each chosen picture
  printer: virtual  # recorded with each print run
  stock: null  # the kind of paper
  show_name: true
  layout: null  # a layout file of your own design
  code_picture: null  # the picture that the Graphic Code shows
  code_key: pcdata  # chooses the Graphic Code's dictionary
  template: full  # or a compressed one, such as 100g160t

# Forged cards to add, such as {swap: 5, warp: 5, morph: 5, foreign-signature: 2}.
attacks: {}

# The shot plan: the set-ups to capture every card with, such as [pixel-daylight, flatbed].
# Name one with `pcdata ingest --rig`.
rigs: []
captures_per_card: 10  # with each rig
frames_per_card: 5  # the most frames of a card kept from one video

# By subject. Subjects added later move nobody.
split:
  test_fraction: 0.2
  seed: 0

# The resolution of the rectified pictures.
output:
  face_dpi: 400
  card_dpi: 300

# Past these, a portrait is held back.
thresholds:
  max_blur_mm: 0.5
  max_glare: 0.08  # share of the face
  max_occlusion: 0.15  # share of the face
  min_px_per_mm: 3.0
  min_likeness: 0.9  # to the printed portrait; below it, review

# Simulated photos of the cards, such as [{rig: office-laser, photos_per_card: 2}].
simulate: []
