"""The keys of a generation config that change what greedy decoding emits."""

from seqreach.settings import Json

# Each with the value at which it does nothing. So does any that is empty.
OTHER_DECODERS = {
    "num_beams": 1,
    "penalty_alpha": 0,
    "guidance_scale": 1,
    "dola_layers": None,
    "force_words_ids": None,
    "stop_strings": None,
}
PROCESSORS = {
    "repetition_penalty": 1,
    "encoder_repetition_penalty": 1,
    "no_repeat_ngram_size": 0,
    "encoder_no_repeat_ngram_size": 0,
    "min_length": 0,
    "min_new_tokens": 0,
    "suppress_tokens": None,
    "begin_suppress_tokens": None,
    "bad_words_ids": None,
    "sequence_bias": None,
    "forced_bos_token_id": None,
    "exponential_decay_length_penalty": None,
    "watermarking_config": None,
}


def in_force(config: Json) -> Json:
    return {
        key: config[key]
        for key, neutral in (OTHER_DECODERS | PROCESSORS).items()
        if config.get(key) not in (None, neutral, [], {})
    }
