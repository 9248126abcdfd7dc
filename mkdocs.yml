site_name: Orthogon
site_dir: build/site
theme:
  name: readthedocs

nav:
  - index.md
  - tutorial.md
  - search-tutorial.md
  - migrating.md
  - choosing.md
  - Guide:
      - transforms.md
      - features.md
      - ridge.md
      - tables.md
      - table-models.md
      - search.md
      - distances.md
      - hashing.md
      - optimisation.md
      - pytorch.md
      - deployment.md
      - policies.md
      - command-line.md
  - reference.md
  - performance.md
  - accuracy.md
  - reproductions.md
  - formats.md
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
