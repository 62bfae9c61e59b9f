"""Tiny random models and a tokenizer for them, built on the spot."""

from functools import cache

import torch
import transformers
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors, trainers

VOCABULARY = 400
SIZES = {
    "vocab_size": VOCABULARY,
    "hidden_size": 32,
    "intermediate_size": 48,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "max_position_embeddings": 512,
    # Large weights make the output depend strongly on the context, so that a wrong mask shows.
    "initializer_range": 0.2,
    "bos_token_id": 0,
    "eos_token_id": 0,
    "pad_token_id": None,
}
GROUPED = {"num_key_value_heads": 2}
WINDOWED = GROUPED | {"sliding_window": 8}
MIXED = WINDOWED | {"head_dim": 8, "layer_types": ["sliding_attention", "full_attention"]}
LONGROPE = {"rope_type": "longrope", "short_factor": [1.0] * 4, "long_factor": [4.0] * 4, "rope_theta": 1e4}
# Queries are scaled up every 20 positions in the second layer, and the first attends in chunks of 16.
LLAMA4 = {"no_rope_layers": [1, 0], "floor_scale": 20, "attn_scale": 0.5, "attention_chunk_size": 16, "head_dim": 8}
LLAMA4 |= {"num_local_experts": 2, "intermediate_size_mlp": 48}
DELTA_NET = {"layer_types": ["linear_attention", "full_attention"], "head_dim": 32, "linear_key_head_dim": 8}
DELTA_NET |= {"linear_value_head_dim": 8, "linear_num_key_heads": 2, "linear_num_value_heads": 2}

# name: (model type, its settings, the path that it must take)
FAMILIES = {
    "gpt2": ("gpt2", {}, "trie"),
    "neox": ("gpt_neox", {}, "trie"),
    "opt": ("opt", {"ffn_dim": 48, "word_embed_proj_dim": 16, "init_std": 0.2, "pad_token_id": 1}, "trie"),
    "llama": ("llama", GROUPED, "trie"),
    "mistral_window": ("mistral", WINDOWED, "trie"),
    "qwen3": ("qwen3", GROUPED | {"head_dim": 16}, "trie"),
    "gemma2": ("gemma2", MIXED | {"final_logit_softcapping": 3.0, "attn_logit_softcapping": 1.0}, "trie"),
    "gemma2_eager": ("gemma2", MIXED | {"attn_logit_softcapping": 0.1, "attn_implementation": "eager"}, "trie"),
    "gemma3": ("gemma3_text", MIXED, "trie"),
    "phi3": ("phi3", WINDOWED, "trie"),
    "phi3_longrope": ("phi3", {"original_max_position_embeddings": 24, "rope_parameters": LONGROPE}, "trie"),
    "olmo2": ("olmo2", GROUPED, "trie"),
    "cohere": ("cohere", GROUPED | {"logit_scale": 0.5}, "trie"),
    "granite": ("granite", GROUPED | {"logits_scaling": 4.0}, "trie"),
    "mixtral": ("mixtral", GROUPED | {"num_local_experts": 4}, "trie"),
    "gpt_oss": ("gpt_oss", MIXED | {"num_local_experts": 4, "num_experts_per_tok": 2}, "trie"),
    "llama4": ("llama4_text", GROUPED | LLAMA4, "trie"),
    "bloom": ("bloom", {}, "plain"),
    "mamba": ("mamba", {"state_size": 4}, "snapshots"),
    "lfm2_hybrid": ("lfm2", GROUPED | {"layer_types": ["conv", "full_attention"]}, "snapshots"),
    "qwen3_5_hybrid": ("qwen3_5_text", GROUPED | DELTA_NET, "snapshots"),
    "t5": (
        "t5",
        {"d_kv": 8, "d_ff": 48, "num_decoder_layers": 2, "decoder_start_token_id": 1, "pad_token_id": 1},
        "plain",
    ),
}
CHAT_TEMPLATE = (
    "{{ bos_token }}{% for m in messages %}<{{ m.role }}>{{ m.content }}\n{% endfor %}"
    "{% if add_generation_prompt %}<assistant>\n{% endif %}"
)


def build_model(family="llama", seed=0, **overrides):
    model_type, settings, _ = FAMILIES[family]
    settings = SIZES | settings | overrides
    options = {"attn_implementation": settings.pop("attn_implementation")} if "attn_implementation" in settings else {}
    config = transformers.AutoConfig.for_model(model_type, **settings)
    auto = transformers.AutoModelForSeq2SeqLM if config.is_encoder_decoder else transformers.AutoModelForCausalLM
    torch.manual_seed(seed)
    return auto.from_config(config, **options).eval()


@cache
def build_tokenizer(add_bos=False, chat=False):
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    text = "Question: What is the colour of my notebook? My note is green or red or blue.\nAnswer: A B C D the and of"
    trainer = trainers.BpeTrainer(
        vocab_size=VOCABULARY,
        special_tokens=["<s>"],
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    tokenizer.train_from_iterator([text], trainer)
    if add_bos:
        tokenizer.post_processor = processors.TemplateProcessing(single="<s> $A", special_tokens=[("<s>", 0)])
    wrapped = transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer, bos_token="<s>", eos_token="<s>")
    wrapped.chat_template = CHAT_TEMPLATE if chat else None
    return wrapped


def save_model(folder, family="llama", seed=0, add_bos=False, chat=False, **overrides):
    build_model(family, seed, **overrides).save_pretrained(folder)
    build_tokenizer(add_bos, chat).save_pretrained(folder)
    return str(folder)


@torch.inference_mode()
def forward_logprobs(model, context, continuation):
    """The oracle: one unpadded forward pass, with none of holieval in it. A row for each continuation token."""
    ids = torch.tensor([[*context, *continuation]], device=model.device)
    if model.config.is_encoder_decoder:
        logits = model(input_ids=ids[:, : len(context)], labels=ids[:, len(context) :]).logits[0]
    else:
        logits = model(input_ids=ids[:, :-1]).logits[0, -len(continuation) :]
    return logits.float().log_softmax(-1).cpu()


def token_logprobs(model, context, continuation):
    return forward_logprobs(model, context, continuation)[range(len(continuation)), list(continuation)].tolist()
