-- Events from this position on have a mark in their Merkle leaf. Earlier leaves may have been signed, so they stay.
ALTER TABLE installation ADD marked_from bigint NOT NULL DEFAULT 0;

-- A server of the release before, still running, would sign leaves without marks and so fork the log. With this name
-- gone it can neither grow the tree nor sign. The size is read afterwards, so it covers all that such a server signed.
ALTER TABLE subtrees RENAME hash TO root;
UPDATE installation SET marked_from = (SELECT size FROM log_head);
