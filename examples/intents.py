"""Route sentences to intents, from a few examples of each, and hand the rest to a person.

Character n-grams keep this example free of downloads. A sentence encoder in their place also
recognises sentences that share no words with the examples.
"""

from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.preprocessing import FunctionTransformer

import nearhull

EXAMPLES = {
    "lost card": [
        "I have lost my card",
        "my card was stolen",
        "I cannot find my bank card",
        "please block my lost card",
        "someone stole my card today",
        "my card is lost, block it",
    ],
    "balance": [
        "what is my balance",
        "how much money is in my account",
        "show my account balance",
        "how much money do I have",
        "tell me the balance of my account",
    ],
    "transfer": [
        "transfer money to my landlord",
        "transfer money to savings",
        "I want to make a transfer",
        "make a transfer to my sister",
        "send money to my sister",
    ],
}


def main() -> None:
    model = nearhull.make_pipeline(
        HashingVectorizer(analyzer="char_wb", ngram_range=(3, 4), n_features=2048),
        FunctionTransformer(lambda counts: counts.toarray()),
        # Sixteen sentences are too few to choose the shrinkage among 2,048 features.
        nearhull.RejectUnknown(nearhull.HullClassifier(shrinkage=2), 0.2, unknown_label="a person"),
    )
    for intent, sentences in EXAMPLES.items():
        model.enroll(sentences, [intent] * len(sentences), sample_ids=sentences)

    messages = ["I think I lost my card", "what is my account balance", "will it rain on Friday"]
    for message, answer in zip(messages, model.explain(messages), strict=True):
        print(f"{message!r} goes to {answer.label}; the nearest is '{answer.sample_ids[0]}'")


if __name__ == "__main__":
    main()
