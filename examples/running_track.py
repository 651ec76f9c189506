"""Give a running answer for a track, which grows surer as its frames come in.

Noisy images of one digit stand for the frames of a video.
"""

import numpy as np
from sklearn.datasets import load_digits

import nearhull


def main() -> None:
    images, digits = load_digits(return_X_y=True)
    frames = images + np.random.default_rng(0).normal(scale=8, size=images.shape)
    tracks = 10 * (np.arange(600) // 60) + digits[:600]
    sets, labels, _ = nearhull.group_sets(frames[:600], tracks, digits[:600])
    model = nearhull.HullClassifier().fit(sets, labels)

    track = frames[600:][digits[600:] == 8][:8]
    for seen in range(1, len(track) + 1):
        [probabilities] = model.predict_proba([track[:seen]])
        answer = model.classes_[probabilities.argmax()]
        print(f"After frame {seen}: {answer}, with a probability of {probabilities.max():.2f}")


if __name__ == "__main__":
    main()
