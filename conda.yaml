# MLflow names the environment by a hash of this text, so the pins stand here and not in a file of their own.
name: adml
channels:
  - conda-forge
dependencies:
  - python=3.11
  - pip
  - pip:
      - beautifulsoup4==4.15.0
      - click==8.5.1
      - cloudpickle==3.1.3
      - filelock==4.7.0
      - jinja2==3.1.6
      - joblib==1.6.0
      - loky==3.7.0
      - markupsafe==3.0.4
      - matplotlib==3.11.2
      - mlflow==3.19.0
      - numpy==2.4.6
      - optuna==5.1.0
      - pandas==3.1.2
      - pooch==1.9.0
      - psutil==7.2.2
      - pyarrow==26.0.1
      - pydantic==2.14.4
      - pyreadstat==1.3.9
      - python-calamine==0.12.0
      - pyyaml==6.0.5
      - rdata==1.1.0
      - rich==15.0.0
      - safetensors==0.8.0
      - scikit-learn==1.9.1
      - scipy==1.17.1
      - sqlalchemy==2.1.10
      - statsmodels==0.15.0
      - threadpoolctl==3.8.0
      - torch==2.13.0
      - torch-geometric==2.8.1
