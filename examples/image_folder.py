"""From folders of photos to a gallery in use. Needs the images extra.

Run it in a folder that `sample_photos.py` has filled, or change the names below to your own.
"""

import csv

import nearhull
from nearhull.images import CNNFeatures, list_images, load_images

network = CNNFeatures("vit_small_patch14_dinov2.lvd142m", image_size=224, precision="fast")
model = nearhull.make_pipeline(network, nearhull.RejectUnknown(nearhull.HullClassifier()))
model.fit(*load_images("gallery"))

queries = list_images("queries")
features = network.transform(queries)
answers = zip(queries, model[-1].predict(features), model[-1].predict_proba(features), strict=True)
with open("answers.csv", "w", newline="", encoding="utf-8-sig") as file:
    table = csv.writer(file)
    table.writerow(["photo", "answer", "first", "p1", "second", "p2", "third", "p3"])
    for photo, answer, probabilities in answers:
        # The apostrophe stops a spreadsheet from reading a name as a formula, a date or a number.
        row = [f"'{photo.name}", f"'{answer}"]
        for place in (-probabilities).argsort()[:3]:
            row += [f"'{model.classes_[place]}", f"{probabilities[place]:.3f}"]
        table.writerow(row)

model.relabel({"nought": "zero"})
suspect = model.audit()[0]
print(f"{suspect.sample_id} is filed under {suspect.label}, but looks like {suspect.suggestion}")
model.remove(suspect.sample_id)
model.enroll(*load_images("newcomers"))
nearhull.save(model, "gallery.npz")

model = nearhull.load("gallery.npz")
for photo, answer in zip(queries, model.predict(queries), strict=True):
    print(f"{photo.name} is {answer}")
