"""Seeded choices."""

from random import Random


class Dice(Random):
    def chance(self, probability):
        return self.random() < probability

    def one_of(self, *options):
        return self.choice(options)

    def some(self, options, most=2):
        """At least one."""
        return self.sample(options, self.randint(1, most))

    def several(self, make, most=2):
        """Usually one."""
        return [make(self) for _ in range(1 if self.chance(0.7) else self.randint(2, most))]

    def fields(self, **candidates):
        """Each candidate is a probability and a value."""
        return {name: value for name, (probability, value) in candidates.items() if self.chance(probability)}
