site_name: tinygrad_edu
site_description: A small autograd framework on NumPy that shows and checks your backward pass

# The site opens from disk, with no server and no network.
use_directory_urls: false
theme:
  name: readthedocs
  highlightjs: false
  navigation_depth: 2
  custom_dir: docs/theme/search
  search_index_only: true
extra_css: [theme/manual.css]

nav:
  - Start here: index.md
  - Installing: install.md
  - Lessons: lessons.md
  - Train and predict: command.md
  - How it works:
      - The engine: how-it-works.md
      - The map: map.md
      - The compiler: compiler.md
  - Define:
      - Tensors: tensors.md
      - Ops: ops.md
      - Linear algebra: linalg.md
      - Models: models.md
      - Sequences: sequences.md
      - Higher derivatives and vmap: derivatives.md
      - Data: data.md
  - See:
      - Drawing: drawing.md
      - Formulas: explain.md
      - The step-through page: page.md
      - Plots: plots.md
      - Names: names.md
  - Test:
      - Your backward pass: checking.md
      - The line and the fix: mending.md
      - Grading homework: grading.md
      - Gradient rules: testing.md
      - Diagnosing a network: diagnosing.md
  - Speed:
      - Making a step fast: jit.md
      - Performance: performance.md
  - Other machines:
      - Exporting to ONNX: export.md
      - Training in several processes: distributed.md
  - Reference:
      - Tensors and derivatives: reference/tensor.md
      - Ops: reference/ops.md
      - Models: reference/models.md
      - Data: reference/data.md
      - Seeing: reference/seeing.md
      - Testing: reference/testing.md
  - PyTorch:
      - Coming from PyTorch: pytorch.md

exclude_docs: |
  /theme/*
  !/theme/manual.css
not_in_nav: /source/
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - pymdownx.superfences
  - pymdownx.highlight:
      noclasses: true

hooks: [docs/theme/pages.py]
plugins:
  - search:  # for the search box; docs/theme/search does the rest
      indexing: titles
  - mkdocstrings:
      custom_templates: docs/theme
      handlers:
        python:
          paths: [.]
          options:
            extensions: [docs/theme/docstrings.py]
            docstring_style: null
            filters: ["!^_"]
            members_order: source
            group_by_category: false
            merge_init_into_class: true
            separate_signature: true
            line_length: 88
            show_root_heading: true
            show_root_full_path: false
            show_bases: false
            show_labels: false
            show_source: false
            show_overloads: false
