from seqreach.measuring import copying
from seqreach.measuring.jobs import measuring

with measuring(snakemake) as job:
    network = job.handle.network().requires_grad_()
    copying.keep_rows(network, copying.symbol_rows(job.tokenizer, job.settings.vocabulary))
    checks = copying.finetune(network.to(job.device), job.settings, job.checkpoint, progress=True)
    weights = {name: values.cpu().numpy() for name, values in copying.weights(network).items()}
    job.save(weights, checks=checks)
