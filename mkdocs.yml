site_name: nearhull
theme: readthedocs
nav:
  - index.md
  - gallery.md
  - unknown.md
  - sets.md
  - images.md
  - dask.md
  - mathematics.md
  - accuracy.md
  - papers.md
  - performance.md
  - reliability.md
  - file-format.md
  - code.md
  - api.md
validation:
  omitted_files: warn
  anchors: warn
markdown_extensions:
  - pymdownx.snippets:
      check_paths: true
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [python]
          options:
            docstring_style: numpy
            inherited_members: true
            merge_init_into_class: true
            show_bases: false
            show_root_heading: true
            show_source: false
