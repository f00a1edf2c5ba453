// All that decides what is on screen is in the URL's fragment, so that any view can be shared.

export const route = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

export function link(parameters) {
  const given = Object.entries(parameters).filter(([, value]) => value);
  return `#${new URLSearchParams(given).toString().replaceAll("%2F", "/").replaceAll("%3A", ":")}`;
}

/** Change the view, so that Back returns to this one. */
export function visit(parameters) {
  location.assign(link({ ...route(), ...parameters }));
}

/** Change the view without adding to the browser's history. */
export function amend(parameters) {
  location.replace(link({ ...route(), ...parameters }));
}
