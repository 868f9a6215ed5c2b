rule measure:
    """The body of every measuring rule. Each stage's rules name a kind of job, and its GPU."""
    input:
        inputs_of_job,
    output:
        f"{RUN}/measurements/{{kind}}/{{job}}.safetensors",
    log:
        f"{RUN}/logs/{{kind}}/{{job}}.log",
    wildcard_constraints:
        kind="none",
    conda:
        ENVIRONMENT
    threads: SETTINGS.compute.threads
    resources:
        **SIZED,
    params:
        # Snakemake does not track params that are functions of `output`, so none reruns a job.
        job=lambda wildcards, output: json.dumps(dump(job_of(wildcards))),
        gpus=lambda wildcards, output, resources: resources.get("gpu") or 0,
        batch_tokens=lambda wildcards, output: SETTINGS.compute.batch_tokens or 0,
    shell:
        'exec python "$WORK" --job {params.job:q} --threads {threads} '
        "--gpus {params.gpus} --batch-tokens {params.batch_tokens} 2> {log:q}"


# Download a model on the submitting host, and record its revision.
use rule measure as fetch_model with:
    output:
        f"{RUN}/measurements/{{kind}}/{{job}}.json",
    wildcard_constraints:
        kind="fetch",
    priority: 20
    localrule: True
    threads: 1


rule fetch:
    """Everything that needs the network."""
    input:
        [job.path for job in PLAN.jobs.values() if job.settings.local],
