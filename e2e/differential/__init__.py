"""Gives the same random pods to the real kube-scheduler and to Pumice's engine, and compares their answers.

One small cluster lives through waves of pods. Between waves its nodes, namespaces, pods and volumes change.
kube-scheduler is started afresh for each wave, on a cluster at rest, so no answer of its comes from a stale cache.
One engine follows the whole history change by change, so a stale cache of Pumice's shows as a disagreement.

    PUMICE_SEED=7 pytest e2e/differential -s
"""
