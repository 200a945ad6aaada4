site_name: bayes-ucbvi
site_description: Learn to decide when trials are expensive.
site_dir: build/site
strict: true
use_directory_urls: false # so that the site opens from a folder, with no server

nav:
  - Overview: index.md
  - Tutorial: tutorial.md
  - Guides:
      - guides/simulator.md
      - guides/continuous.md
      - guides/tuning.md
      - guides/equations.md
      - guides/spreadsheets.md
      - guides/logs.md
      - guides/models.md
      - guides/solving.md
      - guides/agent.md
      - guides/infinite-horizon.md
      - guides/studies.md
      - guides/deep.md
      - guides/reproduce.md
  - Methods:
      - methods/advisor.md
      - methods/trials.md
      - methods/tuning.md
      - methods/evaluation.md
      - methods/off-policy.md
      - methods/algorithms.md
      - methods/default.md
      - methods/dirichlet.md
      - methods/architecture.md
  - Reference:
      - reference/api.md
      - reference/cli.md
      - reference/files.md
      - reference/limits.md
  - benchmarks.md
  - glossary.md

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn
not_in_nav: /repository/
exclude_docs: /site_links.py
extra_css: [site.css]
hooks: [docs/site_links.py]

theme:
  name: readthedocs
  highlightjs: false # it would load from the network

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true
      toc_depth: 3
      slugify: !!python/object/apply:pymdownx.slugs.slugify { kwds: { case: lower } } # as GitHub's

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [python]
          options:
            filters: ["!^_", "!_record$", "!^recipe$", "!^engine_for_run$"]
            heading_level: 3
            docstring_section_style: list
            inherited_members: true
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_if_no_docstring: true
            show_root_full_path: false
            show_root_heading: true
            show_source: false
            docstring_options: { warn_missing_types: false, warn_unknown_params: false }
