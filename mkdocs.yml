site_name: Orthogon
site_dir: build/site
theme:
  name: readthedocs
extra_css: [tables.css]

nav:
  - index.md
  - Tutorials:
      - tutorial.md
      - search-tutorial.md
      - tuning-tutorial.md
      - migrating.md
  - Guides:
      - choosing.md
      - table-models.md
      - tables.md
      - search.md
      - pytorch.md
      - deployment.md
      - features.md
      - ridge.md
      - transforms.md
      - distances.md
      - hashing.md
      - optimisation.md
      - policies.md
      - command-line.md
  - Measurements:
      - measurements/index.md
      - measurements/tables.md
      - measurements/search.md
      - measurements/layers.md
      - measurements/speed.md
      - measurements/accuracy.md
      - measurements/distances.md
      - measurements/hashing.md
      - measurements/optimisation.md
      - measurements/commands.md
  - Studies:
      - reproductions.md
      - studies/kernels.md
      - studies/gain.md
      - studies/mixing.md
      - studies/estimators.md
      - studies/descent.md
      - studies/zas.md
      - studies/parity.md
      - studies/copying.md
      - studies/speech.md
      - studies/policies.md
  - Reference:
      - reference.md
      - formats.md
      - platforms.md
      - architecture.md

validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

hooks:
  - docs/reference_pages.py

exclude_docs: |
  *.py
  __pycache__/

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            extensions: [docs/reference_pages.py:NumpydocSections]
            filters: ["!^_", "^__(call|matmul|rmatmul)__$"]
            inherited_members: true
            merge_init_into_class: true
            members_order: source
            separate_signature: true
            show_bases: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false
