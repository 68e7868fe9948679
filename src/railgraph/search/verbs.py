"""The verbs that tools are named with, grouped by the action that they stand for."""

from __future__ import annotations

import re

from railgraph.search.terms import stem

_SYNONYMS = """
    read get fetch retrieve show list find search look lookup view display see tell check query
    create add make insert register generate place post
    update modify change edit set rename patch put
    delete remove drop erase destroy
    cancel stop abort terminate
    start begin launch
    run execute
    calculate compute
    buy purchase order
    book reserve
    login signin
    logout signout
    save store write
    restore recover
    enable activate
    disable deactivate
"""
_OTHERS = """
    accept append apply approve archive assign attach ban block charge checkin checkout clear close
    commit convert copy count deploy download export follow forward grant import install invite
    lock mark merge move notify open pause pay play publish purge push refund reject replace reply
    reset restart resume revoke schedule send share submit subscribe sync transfer translate turn
    unassign unfollow uninstall unlock unsubscribe upload upsert withdraw
"""
_EAST_ASIAN = {
    "read": "查询 查看 获取 显示 搜索 列出 조회 검색 보여 알려 取得 検索 表示",
    "create": "创建 添加 新增 新建 생성 추가 등록 作成 追加 登録",
    "update": "更新 修改 수정 변경 変更",
    "delete": "删除 刪除 移除 삭제 제거 削除",
    "cancel": "取消 취소 キャンセル",
    "send": "发送 發送 전송 발송 보내 보냅 送信",
    "book": "预订 预约 예약 予約",
}

VERBS = {
    **{verb: line.split()[0] for line in _SYNONYMS.splitlines() for verb in line.split()},
    **{verb: verb for verb in _OTHERS.split()},
}
"""The action of each verb in its plain form."""
STEMS = {stem(verb): action for verb, action in VERBS.items()}
SYNONYMS = {action: [s for s in STEMS if STEMS[s] == action] for action in VERBS.values()}
ACTIONS = frozenset(VERBS.values())
_UNSPACED = {verb: action for action, verbs in _EAST_ASIAN.items() for verb in verbs.split()}

GENERIC = frozenset({"read", "create", "update", "delete"})
"""Actions that apply to anything, and so say nothing about the subject."""
HARMLESS = frozenset({"read", "calculate"})

_UNSPACED_VERB = re.compile("|".join(_UNSPACED))


def unspaced_actions(text: str) -> list[str]:
    """The actions of the Chinese, Korean and Japanese verbs in the text."""
    return [] if text.isascii() else [_UNSPACED[verb] for verb in _UNSPACED_VERB.findall(text)]


def without_unspaced_verbs(text: str) -> str:
    return _UNSPACED_VERB.sub(" ", text)


def is_generic(term: str) -> bool:
    # "Search" tells a search engine from other tools in a way that "get" does not.
    return STEMS.get(term) in GENERIC and term != "search"
