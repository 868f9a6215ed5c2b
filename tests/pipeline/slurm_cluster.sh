#!/usr/bin/env bash
# Usage: unshare --net --mount --pid --fork --kill-child --mount-proc slurm_cluster.sh FOLDER
# A one-node SLURM with two fake GPUs. Its daemons listen on every address, so it needs a network
# namespace of its own; the PID namespace ends them all when this script ends.
set -euo pipefail
folder=$1
node=$(hostname -s)

ip link set lo up
ip addr add 127.0.0.2/8 dev lo # getaddrinfo wants an address other than 127.0.0.1
mkdir -p "$folder"/{etc,state,spool}
mount --bind "$folder/etc" /etc/slurm # jobs do not inherit SLURM_CONF
mount -t tmpfs -o mode=755 tmpfs /run
mkdir /run/munge
mknod /run/gpu0 c 1 3
mknod /run/gpu1 c 1 5

cat >/etc/slurm/slurm.conf <<CONF
ClusterName=test
SlurmctldHost=$node(127.0.0.1)
SlurmUser=root
StateSaveLocation=$folder/state
SlurmdSpoolDir=$folder/spool
SlurmctldLogFile=$folder/slurmctld.log
SlurmdLogFile=$folder/slurmd.log
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_interval=1
AuthInfo=cred_expire=10
MinJobAge=3600
GresTypes=gpu
NodeName=$node NodeAddr=127.0.0.1 CPUs=3 RealMemory=64000 Gres=gpu:a100-80gb:2
PartitionName=main Nodes=ALL Default=YES State=UP
PartitionName=accelerated Nodes=ALL State=UP
CONF
echo "Name=gpu Type=a100-80gb File=/run/gpu[0-1]" >/etc/slurm/gres.conf

(umask 077 && head -c 1024 /dev/urandom >/run/munge/key)
munged --force --key-file /run/munge/key --log-file "$folder/munged.log" --seed-file /run/munge/seed
slurmctld
slurmd
for _ in $(seq 60); do
	if [ "$(sinfo -h -p main -o %t)" = idle ]; then
		touch "$folder/ready"
		sleep 3600
	fi
	sleep 1
done
exit 1
