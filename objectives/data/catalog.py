"""The built-in data sets. docs/reference/datasets.md credits their authors."""

from typing import Any

from objectives.data.declarations import Dataset, Download, Layout


def _words(text: str) -> tuple[str, ...]:
    return tuple(text.split())


def _digits() -> Any:
    from sklearn.datasets import load_digits

    return load_digits(return_X_y=True)


DIGITS = Dataset(load=_digits)

# The second line of each family occurs only in the test files.
_FAMILIES = {
    "dos": """back land neptune pod smurf teardrop
        apache2 mailbomb processtable udpstorm""",
    "probe": """ipsweep nmap portsweep satan
        mscan saint""",
    "r2l": """ftp_write guess_passwd imap multihop phf spy warezclient warezmaster
        named sendmail snmpgetattack snmpguess worm xlock xsnoop""",
    "u2r": """buffer_overflow loadmodule perl rootkit
        httptunnel ps sqlattack xterm""",
}
_KDD_LABELS = _words("label labels class attack attack_type outcome target xattack attack_cat attack_class")
_KDD = Layout(
    name="KDD",
    signature=("protocol_type", "src_bytes", "srv_serror_rate", "dst_host_srv_count"),
    binary=_KDD_LABELS,
    multiclass=_KDD_LABELS,
    as_published=True,
    derived=_words("difficulty difficulty_level difficulty_score level last_flag score success_pred"),
    derived_range=(0, 21),
    classes={attack: family for family, attacks in _FAMILIES.items() for attack in attacks.split()},
    header=_words(
        """duration protocol_type service flag src_bytes dst_bytes land wrong_fragment urgent hot
        num_failed_logins logged_in num_compromised root_shell su_attempted num_root num_file_creations
        num_shells num_access_files num_outbound_cmds is_host_login is_guest_login count srv_count
        serror_rate srv_serror_rate rerror_rate srv_rerror_rate same_srv_rate diff_srv_rate
        srv_diff_host_rate dst_host_count dst_host_srv_count dst_host_same_srv_rate dst_host_diff_srv_rate
        dst_host_same_src_port_rate dst_host_srv_diff_host_rate dst_host_serror_rate
        dst_host_srv_serror_rate dst_host_rerror_rate dst_host_srv_rerror_rate label difficulty"""
    ),
    first_cells=r"\S* (tcp|udp|icmp) ",
)

_NSL = "https://raw.githubusercontent.com/jmnwong/NSL-KDD-Dataset/9d544d0eb9b87d7e2f43ff65733bdb644631d12f"
NSL_KDD = Dataset(
    train=("KDDTrain+.txt", "KDDTrain+.csv", "KDDTrain+.arff"),
    test=("KDDTest+.txt", "KDDTest+.csv", "KDDTest+.arff"),
    layouts=(_KDD,),
    downloads=(
        Download(
            "KDDTrain+.txt",
            f"{_NSL}/KDDTrain%2B.txt",
            "1b86d2f957b33082081bba410fe129b475efebcc13c9014c3f447c8271aadf95",
        ),
        Download(
            "KDDTest+.txt",
            f"{_NSL}/KDDTest%2B.txt",
            "fa46b0935342616aa83b7c2578db355b6a7aaabbc492248172c7a1e8b7ab8f84",
        ),
    ),
)

KDDCUP99 = Dataset(
    train=("kddcup.data_10_percent.gz", "kddcup.data_10_percent", "kddcup.data_10_percent_corrected"),
    test=("corrected.gz", "corrected"),
    layouts=(_KDD,),
    downloads=(
        Download(
            "kddcup.data_10_percent.gz",
            "https://ndownloader.figshare.com/files/5976042",
            "f8c8267ebcd9c0ed1fd7d6277fe5bfff8732e9b7db8e61b873542b2a534b6f9a",
        ),
        Download(
            "corrected.gz",
            "https://raw.githubusercontent.com/potash/brf-example/"
            "cb1486bbec7069eec30474bce4bf9478e867e9d2/data/corrected.gz",
            "547dfb9c0f0dc1d9944219ec79e851191faebaeb8acbfa1cd171c418397052a4",
        ),
    ),
)

UNSW_NB15 = Dataset(
    train=("UNSW_NB15_training-set.csv", "UNSW-NB15_[1-4].csv"),
    test=("UNSW_NB15_testing-set.csv",),
    larger_is_train=True,
    source="UNSW_NB15_training-set.csv and UNSW_NB15_testing-set.csv (or UNSW-NB15_1.csv to _4.csv) "
    "from https://research.unsw.edu.au/projects/unsw-nb15-dataset",
    layouts=(
        Layout(
            name="UNSW-NB15",
            signature=("sbytes", "dbytes", "sttl", "ct_state_ttl"),
            binary=("label", "attack_cat"),
            multiclass=("attack_cat",),
            as_published=True,
            identifiers=_words("id srcip sport dstip dsport stime ltime"),
            classes={"": "Normal", "backdoors": "Backdoor"},
            sums={"network_bytes": ("sbytes", "dbytes")},
            header=_words(
                """srcip sport dstip dsport proto state dur sbytes dbytes sttl dttl sloss dloss service sload
                dload spkts dpkts swin dwin stcpb dtcpb smeansz dmeansz trans_depth res_bdy_len sjit djit
                stime ltime sintpkt dintpkt tcprtt synack ackdat is_sm_ips_ports ct_state_ttl
                ct_flw_http_mthd is_ftp_login ct_ftp_cmd ct_srv_src ct_srv_dst ct_dst_ltm ct_src_ltm
                ct_src_dport_ltm ct_dst_sport_ltm ct_dst_src_ltm attack_cat label"""
            ),
            first_cells=r"(\d+\.){3}\d+ \S* (\d+\.){3}\d+ ",
        ),
    ),
)

CIC_IDS2017 = Dataset(
    train=("*.pcap_ISCX.csv", "MachineLearningCVE/*.csv", "TrafficLabelling*/*.csv", "*.csv", "*.zip"),
    source="the eight *.pcap_ISCX.csv day files from https://www.unb.ca/cic/datasets/ids-2017.html",
    layouts=(
        Layout(
            name="CIC-IDS2017",
            signature=("Flow Duration", "Flow IAT Mean", "Fwd IAT Mean", "Fwd PSH Flags"),
            binary=("Label",),
            multiclass=("Label",),
            as_published=True,
            identifiers=_words(
                """id flow_id source_ip source_port destination_ip destination_port timestamp
                src_ip src_port dst_ip dst_port external_ip"""
            ),
            derived=("Attempted Category",),
        ),
    ),
)

X_IIOTID = Dataset(
    train=("X-IIoTID dataset.csv", "*.csv", "*.zip"),
    source="'X-IIoTID dataset.csv' from IEEE DataPort, https://doi.org/10.21227/mpb6-py55",
    layouts=(
        Layout(
            name="X-IIoTID",
            signature=("Scr_bytes", "Des_bytes", "Avg_ideal_time", "OSSEC_alert"),
            binary=("class3", "class2", "class1"),
            multiclass=("class1", "class2"),
            as_published=True,
            identifiers=_words("Date Timestamp Scr_IP Scr_port Des_IP Des_port"),
        ),
    ),
)
