#!/usr/bin/env bash
# Start a single-node SLURM in the directory $1, and run it until standard input closes.
# Run it in a separate network namespace: unshare -n cluster.sh DIRECTORY
set -euo pipefail
root=$1
host=$(hostname -s)
cores=2

ip link set lo up
ip addr add 127.0.0.2/8 dev lo # the daemons require an address other than 127.0.0.1
mkdir -p "$root/state" "$root/spool"
cat >"$root/slurm.conf" <<CONF
ClusterName=denseridge
SlurmctldHost=$host(127.0.0.1)
SlurmUser=root
AuthInfo=socket=$root/munge.socket
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
StateSaveLocation=$root/state
SlurmdSpoolDir=$root/spool
SlurmctldPidFile=$root/slurmctld.pid
SlurmdPidFile=$root/slurmd.pid
SlurmctldLogFile=$root/slurmctld.log
SlurmdLogFile=$root/slurmd.log
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_Core
SchedulerParameters=batch_sched_delay=0,sched_interval=1
KillWait=1
MpiDefault=none
ReturnToService=2
SlurmdParameters=config_overrides
NodeName=$host NodeAddr=127.0.0.1 CPUs=$cores RealMemory=4000
PartitionName=debug Nodes=ALL Default=YES MaxTime=INFINITE State=UP
CONF
export SLURM_CONF=$root/slurm.conf

trap 'scancel --user=root || true; kill $(jobs -p); wait' EXIT
mungekey -c -k "$root/munge.key"
munged -F -f --key-file "$root/munge.key" --socket "$root/munge.socket" \
  --pid-file "$root/munge.pid" --seed-file "$root/munge.seed" &
timeout 30 sh -c 'until [ -S "$1" ]; do sleep 0.1; done' sh "$root/munge.socket"
slurmctld -D &
slurmd -D &
cat >/dev/null
