usage:
  software-stack-deployment:
    conda: true
  report: true
