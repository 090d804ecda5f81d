"""Where the suite's raw files are published, pinned by commit and SHA-256."""

from pathlib import PurePosixPath

_FILES = {  # (repository, commit) -> path -> SHA-256
    ("mahdinaser/mstknn", "929bf4a6fdb88960aa2acb437d1d42232fe2c056"): {
        "data/alzheimer.RData": "e700b19e8459e4eb23f11d401fc7c4257fc0022000a703aacdd34b06e058cfef",
    },
    ("GoodChris/Metabolome_AD", "d291974efab7fff808e216b37ee2abfbbde0cfb2"): {
        "data/replication_AD_data.csv": "214564c67753593ca1c0180f72ea87b68c95935e05db431bfa8afe5957a72d15",
    },
    ("cran/rags2ridges", "60428d4a887f497aa3e88f31d502804e0ee48480"): {
        "data/ADdata.rda": "e51472d709283a06546aae20df17a4ffc3e87d342f9fa86e9be19359cf465fa1",
    },
    ("cran/DiagTest3Grp", "25099a0b5d0da160778aa6412021a2e2f1e01720"): {
        "data/AL.rda": "65be681af776bf2da864f6dda8f2921e2ba1653869eb3eed5e5a6a193c91f21d",
    },
    ("Sun-lab/SDAN", "062e022e9e8f6da1d8faeb4126dd7c943539fd3f"): {
        "SEA_AD/data/sea-ad_cohort_donor_metadata_020624.xlsx": (
            "e06d45b33036f34b38940f6a6227c2e15175e487a63d07295b10d99015c9bfe1"
        ),
        "SEA_AD/data/sea-ad_all_mtg_quant_neuropath_bydonorid_081122.csv": (
            "7cfd09db41fe7a3dcd33bee590561ae20494c85b1e7d40d1e2ba21529c4b7ad2"
        ),
    },
    ("cran/modeldata", "d1a5d0117ba56627461e94d71236c42f990126c1"): {
        "data/pd_speech.rda": "b5c7c303b8e0c84602a76bc54f2795f4dca83d092052564f4e02dd2ced3c5ba9",
        "data/ischemic_stroke.rda": "f007f46665be5d433569a3906c94ede748b276d1e5f183e00f2ec33775bc6894",
    },
    ("cran/gemR", "a15033e2a984bb8cc3e4a484b975ca69fe8ce8df"): {
        "data/MS.rda": "43fd00379c7857be635c05fdcafc917572f3effd790d5024680fd2305a93cee7",
    },
    ("cran/refund", "309db7775d521ade1f1a7fe1ea9c7dd5785b553d"): {
        "data/DTI.RData": "eebc9c1d5f24d9dd392ebd41a6735552eea42f620f370426c7a0495c0af80ea3",
    },
    ("OpenNeuroDatasets/ds000030", "4070b6eea231517bfeff42527a46d9d166ac4e13"): {
        "participants.tsv": "d39a9697085f209ca7d72ad05792ec4689d99d28d62d3f2c1344bed3627ac4df",
        "phenotype/demographics.tsv": "129c8ccc4f5fe38489ff7d1c2f0ce5bae9539e2795aa10c52fae4ec4c2b68485",
        "phenotype/cvlt.tsv": "c6c22dd46ed1cf0f0cbdecf0f42500bc3f9dc18a8ec2ee4e405384b6fe8a1630",
        "phenotype/wms.tsv": "b5828b1aab3bc5c98d04ea158483d98a0d57bfe2d09c03c386b8ea9ac7f8e002",
        "phenotype/wais.tsv": "866b0e9cc3f10355c68f3862581dc9af52df5249b2ee5323c09f6e47b368c61e",
        "phenotype/colortrails.tsv": "e1684ea24171ce6e0b40b8e90757f2aa65ccad9e8104be4614162dad2c89909d",
        "phenotype/dkefs.tsv": "07e2dfb5078ab2e36dac0c471742157170f6cff18f478cb1c99232d871603c63",
        "phenotype/cpt.tsv": "3da304d5eceeb0a2b4dce8d3f5ed0a6f3296c18824996e6e80e5bdff1405208b",
        "phenotype/taskswitch.tsv": "594018ee915a70271aa01c62a8fe6cbfcd1f3f38d931ad63fcf8e65d734d5fb5",
        "phenotype/smnm.tsv": "1bce26d13f642cc69905bce42bc9040e2c05175a4e73157ac1b8cd2012378741",
        "phenotype/vmnm.tsv": "5720e714249e158eae1f8769b35cf636fc25a16dfc2928ac667839c830801809",
    },
}

DOWNLOADS = {  # as `fetch` takes them: file in the cache -> (its folder on the web, SHA-256)
    f"suite/raw/{repository.partition('/')[2]}/{PurePosixPath(path).name}": (
        f"https://raw.githubusercontent.com/{repository}/{commit}/{path}".rpartition("/")[0],
        checksum,
    )
    for (repository, commit), files in _FILES.items()
    for path, checksum in files.items()
}
