name: "@pcdata/curation"
description: Curate a pcdata dataset. Every decision goes to the dataset's journal.
version: 1.0.0
py_entry: entry.py
js_bundle: web/entry.js
operators: []  # entry.py fills this in
