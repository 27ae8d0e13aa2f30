"""The network of a survey: its edges with intervals, its central items, and how it differs between groups.

Without a file, a survey is simulated in which only students link their worry to their sleep.
"""

import argparse
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import expx
from expx.io import read_table, write_csv

ITEMS = ["worry", "tension", "sleep", "fatigue", "focus", "mood", "interest", "appetite"]
LINKS = [("worry", "tension"), ("sleep", "fatigue"), ("fatigue", "focus"), ("fatigue", "mood"), ("mood", "interest")]
LINKS += [("tension", "mood"), ("mood", "appetite")]


def answers(rng: np.random.Generator, people: int, links: list[tuple[str, str]], shift: float) -> pd.DataFrame:
    """Answers from 1 to 6, cut from Gaussian feelings that have a partial correlation of 0.3 along each link."""
    precision = pd.DataFrame(np.eye(len(ITEMS)), ITEMS, ITEMS)
    for one, other in links:
        precision.loc[one, other] = precision.loc[other, one] = -0.3
    feelings = rng.multivariate_normal(np.full(len(ITEMS), shift), np.linalg.inv(precision), people)
    return pd.DataFrame(np.digitize(feelings, [-1.4, -0.7, 0, 0.7, 1.4]) + 1, columns=ITEMS)


def simulated_survey() -> pd.DataFrame:
    """Students also answer higher throughout, which is no difference in the network."""
    rng = np.random.default_rng(0)
    students, staff = answers(rng, 700, [*LINKS, ("worry", "sleep")], 0.4), answers(rng, 1100, LINKS, 0.0)
    return pd.concat([students.assign(role="student"), staff.assign(role="staff")], ignore_index=True)


parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("file", nargs="?", type=Path, help="a table with a row for each person")
parser.add_argument("--by", help="the column of the groups to compare")
parser.add_argument("--out", type=Path, default=Path("survey"))
arguments = parser.parse_args()
table = simulated_survey() if arguments.file is None else read_table(arguments.file)
by = arguments.by or ("role" if arguments.file is None else None)

model = expx.Expxorcist(random_state=0).fit(table)
print("The strongest edges, with 95% intervals:", model.edges_.head(10).round(2).fillna("").to_string(), sep="\n")
print("\nThe most central items:", model.nodes_.nlargest(5, "strength").round(2).to_string(), sep="\n")
write_csv(model.edges_, arguments.out / "edges.csv")
write_csv(model.nodes_, arguments.out / "nodes.csv", index=True)
write_csv(model.weight_matrix_, arguments.out / "weights.csv", index=True)

if by is not None:
    result = expx.differences(table, by, random_state=0)
    print(f"\n{result}")
    write_csv(result.edges, arguments.out / "differences.csv")
    result.plot()
    plt.savefig(arguments.out / "differences.png")
print(f"\nWrote the results to {arguments.out}")
