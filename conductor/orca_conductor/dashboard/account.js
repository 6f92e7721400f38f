// Who is signed in. The key is kept for the life of a tab, and never on disk for the next visit.

const ITEM = "orca.credentials";
const tabs = new BroadcastChannel(ITEM);
let listener;

export const account = {
  /** `{key, tenantId?}`, or null. */
  credentials: JSON.parse(sessionStorage.getItem(ITEM)),
  /** The answer of /api/whoami, once there is one. */
  identity: null,
  get isAdminKey() {
    return !this.identity.keyId;
  },
  get mayAct() {
    return this.identity.role !== "viewer";
  },
};

export function remember(credentials) {
  account.credentials = credentials;
  account.identity = null;
  if (credentials) sessionStorage.setItem(ITEM, JSON.stringify(credentials));
  else sessionStorage.removeItem(ITEM);
}

export function change(credentials, reason) {
  remember(credentials);
  return listener(reason);
}

export const onChange = (restart) => (listener = restart);

export function signOut() {
  tabs.postMessage({ signedOut: account.credentials.key });
  change(null);
}

/** Lets a link that was opened in a new tab work without signing in again. */
export const askOtherTabs = () => tabs.postMessage({ wanted: true });

tabs.onmessage = ({ data }) => {
  if (data.wanted && account.identity) tabs.postMessage({ offered: account.credentials });
  else if (data.offered && !account.credentials) change(data.offered);
  else if (data.signedOut && data.signedOut === account.credentials?.key) change(null);
};
