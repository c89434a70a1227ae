// What the FiftyOne App gives to a plugin's scripts. Its types are not published.
interface Window {
  __foo__: any;
  __fos__: any;
  __fop__: any;
  React: any;
  recoil: any;
}
