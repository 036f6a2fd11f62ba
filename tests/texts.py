"""Kinds of text that simple counters get wrong. None of it was used to fit the estimator."""
# ruff: noqa: E501

import base64
import json
import random
import uuid

_rng = random.Random(7)

HARD_TEXTS = {
    "Chinese": "昨天晚上下了一场大雨，今天早晨空气特别新鲜。我和朋友约好去山上散步，顺便讨论下个月的旅行计划。",
    "Hebrew": "אתמול בערב ירד גשם חזק, והבוקר האוויר היה צלול במיוחד. קבעתי עם חברה לטייל בהרים ולדבר על הנסיעה.",
    "Thai": "เมื่อคืนฝนตกหนักมาก เช้านี้อากาศจึงสดชื่นเป็นพิเศษ ฉันนัดเพื่อนไปเดินเล่นบนภูเขาและคุยเรื่องแผนการเดินทางเดือนหน้า",
    "Russian": "Вчера вечером шёл сильный дождь, и утром воздух был свежим. Мы с другом решили погулять в горах.",
    "Arabic": "هطلت أمطار غزيرة مساء أمس، وكان الهواء منعشا هذا الصباح. اتفقت مع صديقي على المشي في الجبل.",
    "Hindi": "कल रात बहुत तेज़ बारिश हुई और आज सुबह हवा ताज़ा थी। मैंने दोस्त के साथ पहाड़ पर घूमने की योजना बनाई।",
    "Japanese": "昨夜は大雨が降ったので、今朝は空気がとても新鮮でした。友達と山を散歩しながら、来月の旅行について話します。",
    "Korean": "어젯밤에 비가 많이 와서 오늘 아침 공기가 아주 상쾌했습니다. 친구와 산책하며 다음 달 여행을 의논했습니다.",
    "emoji": "😀🎉🚀👍🏽❤️🔥🧪🤖✨🇯🇵👨‍👩‍👧🥳🙏💡📦🐍🦀✅🫠🌍",
    "base64": base64.b64encode(_rng.randbytes(3000)).decode(),
    "hex": _rng.randbytes(2000).hex(),
    "UUIDs": "\n".join(str(uuid.UUID(bytes=_rng.randbytes(16))) for _ in range(100)),
    "columns of numbers": "\n".join(
        f"{row:4} {_rng.uniform(-99, 99):10.3f} {_rng.randrange(10**6):8}" for row in range(200)
    ),
    "CSV of digits": "\n".join(",".join(_rng.choices("0123456789", k=20)) for _ in range(50)),
    "minified JSON": json.dumps(
        [{"id": row, "price": _rng.randrange(999), "inStock": True, "tags": ["new"]} for row in range(100)],
        separators=(",", ":"),
    ),
}


def _drawn(alphabet, length=2000, group=0):
    letters = _rng.choices(alphabet, k=length)
    return "".join(letter + " " * (group > 0 and n % group == 0) for n, letter in enumerate(letters, 1))


def _block(first, last):
    return [chr(code) for code in range(first, last)]


UNFAMILIAR_TEXTS = {
    "Amharic": "ትናንት ማታ ከባድ ዝናብ ዘነበ፤ ዛሬ ጠዋት አየሩ ንጹህ ነው። ከጓደኛዬ ጋር ወደ ተራራው ሄደን ስለ ጉዞው እንነጋገራለን።",
    "Lao": "ມື້ຄືນຝົນຕົກໜັກ ເຊົ້ານີ້ອາກາດຈຶ່ງສົດຊື່ນ ຂ້ອຍນັດໝູ່ໄປຍ່າງຫຼິ້ນເທິງພູ ແລະ ລົມກັນເລື່ອງການເດີນທາງ",
    "Tibetan": "མདང་དགོང་ཆར་པ་ཆེན་པོ་བབས། དེ་རིང་ཞོགས་པ་མཁའ་རླུང་གཙང་མ་འདུག ང་གྲོགས་པོ་དང་མཉམ་དུ་རི་ལ་འགྲོ།",
    "Cherokee letters": _drawn(_block(0x13A0, 0x13F5), group=5),
    "rare Chinese characters": _drawn(_block(0x4E00, 0x9FFF)),
    "Braille": _drawn(_block(0x2801, 0x2840), group=6),
    "cuneiform": _drawn(_block(0x12000, 0x12300)),
    "DNA": _drawn("ACGT"),
    "DNA, as GenBank lays it out": _drawn("acgt", group=10),
    "DNA among prose": "The sample was read twice, and both reads agree. " * 60 + _drawn("ACGT"),
    "protein": _drawn("ACDEFGHIKLMNPQRSTVWY"),
    "random letters": _drawn("abcdefghijklmnopqrstuvwxyz", group=8),
}
